schemaVersion: 1
id: backup-folder
title: Back up a folder, test the backup, and prune old ones
description: >-
  Writes a dated archive and unpacks it on trial. Only once that has worked are all but the
  newest backups deleted.
tags: [backups, rotation, retention, safe]

inputs:
  type: object
  required: [source, destination, name]
  properties:
    source: { type: string, format: path, description: The folder to back up. }
    destination: { type: string, format: path, description: The folder that holds the backups. }
    name: { type: string, pattern: '^\w[\w.-]*$', description: Starts each archive's name. Only those are pruned. }
    keep: { type: integer, minimum: 1, default: 7, description: "How many to keep, with the new one." }
    exclude: { type: array, items: { type: string }, default: [], description: 'Such as "**/node_modules".' }
    links:
      enum: [check, keep, follow]
      default: check
      description: A link that leads out of the folder fails the backup, unless links are kept as they are or followed.

steps:
  - id: place
    action: std:real_path
    with: { path: { $ref: inputs.destination }, folder: { $ref: inputs.source } }

  # Each backup would hold all the earlier ones.
  - id: nested
    when: { left: { $ref: steps.place.output.inside }, op: eq, right: true }
    action: std:fail
    with: { message: The destination must not be inside the folder that is backed up }

  - id: pack
    action: std:archive
    with:
      source: { $ref: inputs.source }
      path: { $format: "{inputs.destination}/{inputs.name}-{run.id}.tar.gz" }
      exclude: { $ref: inputs.exclude }
      links: { $ref: inputs.links }

  - id: restore
    action: std:extract
    with:
      path: { $ref: steps.pack.output.path }
      destination: { $ref: inputs.destination }
      trial: true
      outside_links: true

  # A disk that is not mounted looks empty, and must not push the good backups out.
  - id: vet
    when:
      any:
        - { left: { $ref: steps.restore.output.files }, op: eq, right: 0 }
        - { left: { $ref: steps.restore.output.files }, op: ne, right: { $ref: steps.pack.output.files } }
    action: std:fail
    with: { message: { $format: "The backup of {inputs.source} restores {steps.restore.output.files} files" } }

  - id: earlier
    action: std:glob
    with:
      path: { $ref: inputs.destination }
      pattern: { $format: "{inputs.name}-2???????-??????-????????.tar.gz" }
      links: skip

  # The new archive is known by its path, since a resumed run has another id. Later ones are never pruned.
  - id: surplus
    action: sql:query
    with:
      connection: memory
      sql: |
        WITH backup AS (SELECT json_extract(value, '$.name') AS name FROM json_each(:files)),
             surplus AS (SELECT name FROM backup WHERE name <> substr(:new, -length(name))
                         ORDER BY name DESC LIMIT 1000 OFFSET :keep - 1)
        SELECT name FROM surplus
        WHERE substr(name, -31, 15) <= substr(:new, -31, 15) -- the time in each name
        ORDER BY name DESC
      params:
        files: { $ref: steps.earlier.output.files }
        new: { $ref: steps.pack.output.path }
        keep: { $ref: inputs.keep }

  - id: prune
    action: std:remove
    foreach: { items: { $ref: steps.surplus.output.rows } }
    with: { path: { $format: "{inputs.destination}/{item.name}" } }

finally:
  # It would count as a backup at the next pruning.
  - id: discard-empty
    when: { left: { $ref: steps.vet.status }, op: eq, right: failed }
    action: std:remove
    with: { path: { $ref: steps.pack.output.path } }

outputs:
  backup: { $ref: steps.pack.output.path }
  files: { $ref: steps.pack.output.files }
  bytes: { $ref: steps.pack.output.bytes }
  pruned: { $ref: steps.surplus.output.rows }
