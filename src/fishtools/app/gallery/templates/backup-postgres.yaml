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
      args:
        - { $ref: steps.file.output.value }
        - { $ref: inputs.database }
        - { $ref: inputs.host }
        - { $ref: inputs.port }
        - { $ref: inputs.user }
      env:
        DUMP_PASSWORD: { $ref: inputs.password, default: "" }
      script: |
        umask 077
        mkdir -p -- "${1%/*}"
        [ -z "$DUMP_PASSWORD" ] || export PGPASSWORD="$DUMP_PASSWORD"
        pg_dump --no-password --format=custom --file="$1.part" --dbname="$2" \
          ${3:+"--host=$3"} ${4:+"--port=$4"} ${5:+"--username=$5"}
        pg_restore --file=/dev/null "$1.part"
        mv -- "$1.part" "$1"

  - id: sum
    action: std:checksum
    with: { path: { $ref: steps.file.output.value } }

  - id: note
    action: std:write_file
    with: { path: { $format: "{steps.file.output.value}.sha256" }, text: { $ref: steps.sum.output.text } }

finally:
  - id: tidy
    when: { left: { $ref: steps.dump.status }, op: ne, right: skipped }
    action: std:remove
    with: { path: { $format: "{steps.file.output.value}.part" } }

outputs:
  dump: { $ref: steps.file.output.value }
  bytes: { $ref: steps.sum.output.files.0.size }
  sha256: { $ref: steps.sum.output.digest }
