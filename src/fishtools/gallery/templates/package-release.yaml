schemaVersion: 1
id: package-release
title: Package a release with its checksums
description: >-
  Runs your tests, packs a folder as NAME-VERSION.tar.gz and .zip, and writes SHA256SUMS beside them. A
  version that was already released is never replaced.
tags: [releases, build, artifacts]

inputs:
  type: object
  required: [source, name, version]
  properties:
    source: { type: string, format: path, description: The folder to release. }
    name: { type: string, pattern: '^\w[\w.-]*$' }
    version: { type: string, pattern: '^\w[\w.+-]*$' }
    test: { type: array, minItems: 1, items: { type: string }, description: A command to run in the folder first. }
    exclude:
      type: array
      items: { type: string }
      default: ["**/.git", "**/.env", "**/.env.*", "**/.fishtools", "**/__pycache__", releases]
    releases: { type: string, format: path, default: releases, description: Each version gets a folder in here. }

steps:
  - id: test
    when: { left: { $ref: inputs.test }, op: exists }
    action: std:exec
    with: { argv: { $ref: inputs.test }, cwd: { $ref: inputs.source } }

  - id: pack
    action: std:archive
    foreach: { items: [tar.gz, zip] }
    with:
      source: { $ref: inputs.source }
      exclude: { $ref: inputs.exclude }
      prefix: { $format: "{inputs.name}-{inputs.version}" }
      path: { $format: "{inputs.releases}/{inputs.version}/{inputs.name}-{inputs.version}.{item}" }

  - id: sums
    action: std:checksum
    with: { path: { $format: "{inputs.releases}/{inputs.version}" }, exclude: [SHA256SUMS] }

  - id: list
    action: std:write_file
    with:
      path: { $format: "{inputs.releases}/{inputs.version}/SHA256SUMS" }
      text: { $ref: steps.sums.output.text }

outputs:
  archives: { $ref: steps.pack.output }
  checksums: { $ref: steps.list.output.path }
