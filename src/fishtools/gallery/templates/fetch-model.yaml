schemaVersion: 1
id: fetch-model
title: Download model weights or a dataset, once
description: >-
  Fetches a file over HTTP with retries, verifies its SHA-256, and can unpack it. A good copy that is
  already there is not fetched again, and a corrupt one is replaced.
tags: [ML jobs, download, cache, mirror]

inputs:
  type: object
  required: [url, sha256, path]
  properties:
    url: { type: string }
    sha256: { type: string, pattern: "^[0-9a-fA-F]{64}$" }
    path: { type: string, format: path, description: Where to keep the file. }
    unpack_to: { type: string, format: path, description: "For a zip or tar, a new folder to unpack it into." }

steps:
  - id: have-it
    action: std:checksum
    allowFailure: true
    with: { path: { $ref: inputs.path }, expected: { $ref: inputs.sha256 } }

  - id: download
    when: { left: { $ref: steps.have-it.status }, op: eq, right: failed }
    action: http:download
    retry: { attempts: 4, delay: 500ms, backoff: 4 }
    with: { url: { $ref: inputs.url }, sha256: { $ref: inputs.sha256 }, path: { $ref: inputs.path } }

  # The folder notes which archive it came from, so that an older one never passes for this one.
  - id: origin
    when: { left: { $ref: inputs.unpack_to }, op: exists }
    action: std:read_file
    allowFailure: true
    with: { path: { $format: "{inputs.unpack_to}/.sha256" } }

  - id: unpack
    branch:
      condition:
        all:
          - { left: { $ref: inputs.unpack_to }, op: exists }
          - not: { left: { $ref: steps.origin.output.text }, op: eq, right: { $ref: inputs.sha256 } }
      then:
        - id: extract
          action: std:extract
          with: { path: { $ref: inputs.path }, destination: { $ref: inputs.unpack_to } }
        - id: note-origin
          action: std:write_file
          with: { path: { $format: "{inputs.unpack_to}/.sha256" }, text: { $ref: inputs.sha256 } }

outputs:
  path: { $ref: inputs.unpack_to, default: { $ref: inputs.path } }
  downloaded_bytes: { $ref: steps.download.output.bytes, default: 0 }
