schemaVersion: 1
id: sql-report
title: Turn a SQL query into a report, and post it to a chat
description: >-
  Runs a query on SQLite over the last few days, saves the rows as CSV and Markdown, and can send the table
  to a chat's webhook. With no rows, it stops and sends nothing. Put your own query in the first step.
tags: [reporting, weekly, export, notification]

inputs:
  type: object
  properties:
    title: { type: string, default: Orders by day }
    days: { type: integer, minimum: 1, default: 7, description: "How many days to cover, with today." }
    connection: { type: string, default: default }
    folder: { type: string, format: path, default: reports }
    webhook: { type: string, writeOnly: true, description: 'A URL that takes {"text": ...}, as Slack and Mattermost do.' }

steps:
  # For PostgreSQL, call postgres:query instead.
  - id: query
    action: sql:query
    with:
      connection: { $ref: inputs.connection }
      sql: |
        SELECT date(created_at) AS day, count(*) AS orders, round(sum(amount), 2) AS revenue
        FROM orders WHERE date(created_at) > date('now', '-' || :days || ' days')
        GROUP BY day ORDER BY day
      params: { days: { $ref: inputs.days } }

  - id: nothing-new
    when: { left: { $ref: steps.query.output.count }, op: eq, right: 0 }
    stop: { reason: There is nothing to report }

  - id: deliver
    parallel:
      steps:
        - id: csv
          action: std:write_csv
          with: { path: { $format: "{inputs.folder}/{run.id}.csv" }, rows: { $ref: steps.query.output.rows } }

        - id: table
          action: std:table
          with: { rows: { $ref: steps.query.output.rows } }

        - id: page
          dependsOn: [table]
          action: std:write_file
          with:
            path: { $format: "{inputs.folder}/{run.id}.md" }
            text: { $format: "# {inputs.title}\n\n{steps.table.output.text}" }

        # After the files, so that they are saved even if the chat is down.
        - id: post
          dependsOn: [csv, page]
          when: { left: { $ref: inputs.webhook }, op: exists }
          action: http:request
          with:
            url: { $ref: inputs.webhook }
            json: { text: { $format: "{inputs.title}\n\n{steps.table.output.text}" } }
            parse: text

outputs:
  report: { $ref: steps.deliver.output.table.text }
  csv: { $ref: steps.deliver.output.csv.path }
  markdown: { $ref: steps.deliver.output.page.path }
