schemaVersion: 1
id: postgres-health
title: See what is holding up a PostgreSQL server
description: >-
  A read-only look at blocked sessions and who holds their locks, slow queries and forgotten transactions,
  connections in use, and the largest tables with their dead rows.
tags: [databases, health check, troubleshooting, stuck]

inputs:
  type: object
  properties:
    connection: { type: string, default: default }
    slow_seconds: { type: number, minimum: 0, default: 30, description: How old a transaction must be to be listed. }

steps:
  - id: look
    parallel:
      steps:
        - id: blocked
          action: postgres:query
          timeout: 30s
          with:
            connection: { $ref: inputs.connection }
            sql: |
              SELECT pid, usename AS "user", pg_blocking_pids(pid) AS blocked_by, left(query, 200) AS query
              FROM pg_stat_activity WHERE cardinality(pg_blocking_pids(pid)) > 0 ORDER BY query_start

        - id: slow
          action: postgres:query
          timeout: 30s
          with:
            connection: { $ref: inputs.connection }
            sql: |
              SELECT pid, usename AS "user", state, extract(epoch FROM now() - xact_start)::int AS seconds,
                     left(query, 200) AS query
              FROM pg_stat_activity
              WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
                AND extract(epoch FROM now() - xact_start) >= :seconds
              ORDER BY xact_start
            params: { seconds: { $ref: inputs.slow_seconds } }

        - id: connections
          action: postgres:query
          timeout: 30s
          with:
            connection: { $ref: inputs.connection }
            sql: |
              SELECT count(*) AS used, current_setting('max_connections')::int AS allowed
              FROM pg_stat_activity WHERE datname IS NOT NULL

        # Sizes are the planner's, since measuring a table waits for whoever has locked it.
        - id: tables
          action: postgres:query
          timeout: 30s
          with:
            connection: { $ref: inputs.connection }
            sql: |
              SELECT relid::regclass::text AS "table",
                     relpages::bigint * current_setting('block_size')::int / 1048576 AS size_mb,
                     n_live_tup AS live_rows, n_dead_tup AS dead_rows,
                     greatest(last_vacuum, last_autovacuum)::date AS vacuumed
              FROM pg_stat_user_tables JOIN pg_class ON pg_class.oid = relid
              ORDER BY relpages DESC, 1 LIMIT 10

outputs:
  blocked: { $ref: steps.look.output.blocked.rows }
  slow: { $ref: steps.look.output.slow.rows }
  connections: { $ref: steps.look.output.connections.rows.0 }
  largest_tables: { $ref: steps.look.output.tables.rows }
