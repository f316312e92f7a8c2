schemaVersion: 1
id: fleet-disk-usage
title: Find full disks across a fleet
description: >-
  Asks every host over SSH how much space is used, and shows the fullest first. It fails if a disk is over
  the limit or a host does not answer, so it suits a schedule.
tags: [fleet operations, monitoring, df]

inputs:
  type: object
  required: [hosts]
  properties:
    hosts: { type: array, minItems: 1, items: { type: string }, description: "SSH connections, aliases or user@host." }
    paths: { type: array, minItems: 1, items: { type: string }, default: [/], description: One on each disk to watch. }
    limit_percent: { type: integer, minimum: 0, maximum: 100, default: 90 }

steps:
  - id: ask
    workflow: ./fleet-disk-usage/ask-host.yaml
    foreach: { items: { $ref: inputs.hosts }, concurrency: 16 }
    with: { host: { $ref: item }, paths: { $ref: inputs.paths } }

  - id: disks
    action: sql:query
    with:
      connection: memory
      sql: |
        WITH disk AS (
          SELECT json_extract(host.value, '$.host') AS host,
                 json_extract(:paths, '$[' || coalesce(usage.key, 9999) || ']') AS path,
                 json_extract(usage.value, '$[1]') AS used_percent,
                 json_extract(usage.value, '$[0]') / 1024 AS free_mb
          FROM json_each(:hosts) AS host
          LEFT JOIN json_each(json_extract(host.value, '$.usage')) AS usage
        )
        SELECT *, CASE WHEN used_percent IS NULL THEN 'no answer'
                       WHEN used_percent >= :limit THEN 'full' ELSE 'ok' END AS state
        FROM disk ORDER BY used_percent IS NOT NULL, used_percent DESC, host, path
      params:
        hosts: { $ref: steps.ask.output }
        paths: { $ref: inputs.paths }
        limit: { $ref: inputs.limit_percent }

  # The worst is first, so it speaks for all.
  - id: verdict
    branch:
      condition: { left: { $ref: steps.disks.output.rows.0.state }, op: ne, right: ok }
      then:
        - id: show
          action: std:print
          with: { message: "Disks, worst first:", data: { $ref: steps.disks.output.rows } }
        - id: alarm
          action: std:fail
          with: { message: { $format: "{steps.disks.output.rows.0.host}: {steps.disks.output.rows.0.state}" } }

outputs:
  disks: { $ref: steps.disks.output.rows }
