schemaVersion: 1
id: compare-folders
title: Verify that a copy of a folder matches the original
description: >-
  Compares the content of every file by checksum, and lists the files, links and empty folders that are missing,
  extra or changed. Use it after moving data between disks or machines.
tags: [data files, integrity, transfer, identical, rsync]

inputs:
  type: object
  required: [original, copy]
  properties:
    original: { type: string, format: path }
    copy: { type: string, format: path }
    exclude: { type: array, items: { type: string }, default: [], description: 'Such as "**/.git".' }

steps:
  - id: sums
    parallel:
      steps:
        - id: original
          action: std:checksum
          with: { path: { $ref: inputs.original }, exclude: { $ref: inputs.exclude } }
        - id: copy
          action: std:checksum
          with: { path: { $ref: inputs.copy }, exclude: { $ref: inputs.exclude } }

  # A disk that is not mounted looks empty.
  - id: empty
    when: { not: { left: { $ref: steps.sums.output.original.files.0 }, op: exists } }
    action: std:fail
    with: { message: { $format: "{inputs.original} holds no file to compare" } }

  # A file may stand for a link to the same content. The reverse is no copy: the link may lead to the original.
  - id: differences
    action: sql:query
    with:
      connection: memory
      sql: |
        WITH side (name, sums) AS (VALUES ('original', :original), ('copy', :copy)),
             fact (side, path, content, target) AS (
               SELECT name, json_extract(value, '$.path'), json_extract(value, '$.digest'), NULL
               FROM side, json_each(sums, '$.files')
               UNION ALL SELECT name, json_extract(value, '$.path'), NULL, json_extract(value, '$.target')
               FROM side, json_each(sums, '$.links')
               UNION ALL SELECT name, value || '/', 'empty', NULL FROM side, json_each(sums, '$.empty_folders')),
             pair AS (
               SELECT path, max(side = 'original') AS in_original, max(side = 'copy') AS in_copy,
                      max(CASE side WHEN 'original' THEN content END) AS original_content,
                      max(CASE side WHEN 'copy' THEN content END) AS copy_content,
                      max(CASE side WHEN 'original' THEN target END) AS original_target,
                      max(CASE side WHEN 'copy' THEN target END) AS copy_target
               FROM fact GROUP BY path)
        SELECT path, CASE WHEN NOT in_copy THEN 'missing' WHEN NOT in_original THEN 'extra' ELSE 'changed' END AS difference
        FROM pair
        WHERE NOT (in_original AND in_copy) OR original_content IS NOT copy_content
           OR (copy_target IS NOT NULL AND copy_target IS NOT original_target)
        ORDER BY path
      params:
        original:
          files: { $ref: steps.sums.output.original.files }
          links: { $ref: steps.sums.output.original.links }
          empty_folders: { $ref: steps.sums.output.original.empty_folders }
        copy:
          files: { $ref: steps.sums.output.copy.files }
          links: { $ref: steps.sums.output.copy.links }
          empty_folders: { $ref: steps.sums.output.copy.empty_folders }

  - id: verdict
    branch:
      condition:
        all:
          - { left: { $ref: steps.differences.output.count }, op: gt, right: 0 }
          # Two single files may have different names.
          - any:
              - { left: { $ref: steps.sums.output.original.digest }, op: ne, right: { $ref: steps.sums.output.copy.digest } }
              - { left: { $ref: steps.sums.output.original.links }, op: ne, right: { $ref: steps.sums.output.copy.links } }
              - { left: { $ref: steps.sums.output.original.empty_folders }, op: ne, right: { $ref: steps.sums.output.copy.empty_folders } }
      then:
        - id: show
          action: std:print
          with: { message: "In the copy:", data: { $ref: steps.differences.output.rows } }
        - id: differ
          action: std:fail
          with: { message: { $format: "Files that differ: {steps.differences.output.count}" } }

outputs:
  sha256: { $ref: steps.sums.output.copy.digest }
