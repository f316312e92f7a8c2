schemaVersion: 1
id: backup-postgres
title: Back up a PostgreSQL database
description: >-
  Runs pg_dump, reads the whole dump back with pg_restore, and only then gives it its name and a checksum
  file. Only you can read it. A login that is left out comes from PGHOST and its kin, and ~/.pgpass.
tags: [backups, database, dump]

inputs:
  type: object
  required: [database, destination]
  properties:
    database: { type: string, pattern: '^\w[\w.-]*$' }
    destination: { type: string, format: path, description: The folder that holds the dumps. }
    host: { type: string, default: "" }
    port: { type: string, pattern: "^[0-9]*$", default: "" }
    user: { type: string, default: "" }
    password: { type: string, writeOnly: true }

steps:
  - id: tools
    action: environment:check
    with: { commands: [pg_dump, pg_restore] }

  - id: file
    action: std:set
    with: { value: { $format: "{inputs.destination}/{inputs.database}-{run.id}.dump" } }

  - id: dump
    action: std:shell
    timeout: 12h
    with:
      creates: { $ref: steps.file.output.value }
      args:
        - { $ref: inputs.database }
        - { $ref: inputs.host }
        - { $ref: inputs.port }
        - { $ref: inputs.user }
      env:
        DUMP_PASSWORD: { $ref: inputs.password, default: "" }
      script: |
        [ -z "$DUMP_PASSWORD" ] || export PGPASSWORD="$DUMP_PASSWORD"
        pg_dump --no-password --format=custom --file="$FISHTOOLS_DRAFT" --dbname="$1" \
          ${2:+"--host=$2"} ${3:+"--port=$3"} ${4:+"--username=$4"}
        pg_restore --file=/dev/null "$FISHTOOLS_DRAFT"

  - id: sum
    action: std:checksum
    with: { path: { $ref: steps.file.output.value } }

  - id: note
    action: std:write_file
    with: { path: { $format: "{steps.file.output.value}.sha256" }, text: { $ref: steps.sum.output.text } }

outputs:
  dump: { $ref: steps.file.output.value }
  bytes: { $ref: steps.sum.output.files.0.size }
  sha256: { $ref: steps.sum.output.digest }
