title: Take stock of a folder
description: List every regular file, load the list into SQLite, and report the largest file types.

inputs:
  folder: { type: path, description: The folder to take stock of. }
  top: { type: integer, minimum: 1, default: 10, description: How many file types to report. }

# The SQL steps share one connection, and the run's transaction on it. So runs do not
# see each other's rows, and a resumed run loads its rows again.
defaults:
  sql: { connection: memory, transaction: true }

steps:
  - id: list
    std:glob:
      path: ${{ inputs.folder }}
      exclude: ["**/.fishtools"]  # the run's own record
      links: skip  # a link takes no room of its own

  - id: create
    sql:execute: |
      DROP TABLE IF EXISTS inventory;
      CREATE TABLE inventory (path TEXT, suffix TEXT, size INTEGER);

  - id: load
    sql:execute: INSERT INTO inventory VALUES (:path, :suffix, :size)
    with:
      rows: ${{ steps.list.output.files }}

  - id: totals
    sql:query: SELECT count(*) AS files, coalesce(sum(size), 0) AS bytes FROM inventory

  - id: largest
    sql:query: |
      SELECT coalesce(nullif(suffix, ''), '(none)') AS type, count(*) AS files, sum(size) AS bytes
      FROM inventory GROUP BY suffix ORDER BY bytes DESC, suffix LIMIT ?
    with:
      params: ["${{ inputs.top }}"]

  - id: report
    workflow: ./inventory-report.yaml
    with:
      folder: ${{ inputs.folder }}
      files: ${{ steps.totals.output.rows[0].files }}
      bytes: ${{ steps.totals.output.rows[0].bytes }}
      types: ${{ steps.largest.output.rows }}

outputs:
  files: ${{ steps.totals.output.rows[0].files }}
  bytes: ${{ steps.totals.output.rows[0].bytes }}
  report: ${{ steps.report.output.path }}
