schemaVersion: 1
id: inventory
title: Take stock of a folder
description: List every regular file, load the list into SQLite, and report the largest file types.

inputs:
  type: object
  required: [folder]
  properties:
    folder:
      type: string
      format: path
      description: The folder to take stock of.
    top:
      type: integer
      minimum: 1
      default: 10
      description: How many file types to report.

# The SQL steps share one connection, and the run's transaction on it. So runs do not
# see each other's rows, and a resumed run loads its rows again.
steps:
  - id: list
    action: std:glob
    with:
      path: { $ref: inputs.folder }
      exclude: ["**/.fishtools"]  # the run's own record
      links: skip  # a link takes no room of its own

  - id: create
    action: sql:execute
    with:
      connection: memory
      transaction: true
      sql: |
        DROP TABLE IF EXISTS inventory;
        CREATE TABLE inventory (path TEXT, suffix TEXT, size INTEGER);

  - id: load
    action: sql:execute
    with:
      connection: memory
      transaction: true
      sql: INSERT INTO inventory VALUES (:path, :suffix, :size)
      rows: { $ref: steps.list.output.files }

  - id: totals
    action: sql:query
    with:
      connection: memory
      transaction: true
      sql: SELECT count(*) AS files, coalesce(sum(size), 0) AS bytes FROM inventory

  - id: largest
    action: sql:query
    with:
      connection: memory
      transaction: true
      sql: |
        SELECT coalesce(nullif(suffix, ''), '(none)') AS type, count(*) AS files, sum(size) AS bytes
        FROM inventory GROUP BY suffix ORDER BY bytes DESC, suffix LIMIT ?
      params: [{ $ref: inputs.top }]

  - id: report
    workflow: ./inventory-report.yaml
    with:
      folder: { $ref: inputs.folder }
      files: { $ref: steps.totals.output.rows.0.files }
      bytes: { $ref: steps.totals.output.rows.0.bytes }
      types: { $ref: steps.largest.output.rows }

outputs:
  files: { $ref: steps.totals.output.rows.0.files }
  bytes: { $ref: steps.totals.output.rows.0.bytes }
  report: { $ref: steps.report.output.path }
