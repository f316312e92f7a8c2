schemaVersion: 1
id: disk-speed
title: Measure how fast a disk writes
description: >-
  Writes and flushes a scratch file several times, charts the throughput of each round, and fails if the
  median is below what you were promised.
tags: [machine acceptance, benchmark, io, latency, nfs]

inputs:
  type: object
  required: [folder]
  properties:
    folder: { type: string, format: path, description: A folder on the disk to measure. }
    size_mb: { type: integer, minimum: 1, default: 256, description: How much to write in each round. }
    rounds: { type: integer, minimum: 1, maximum: 1000, default: 8 }
    min_mb_per_s: { type: number, minimum: 0, default: 0, description: The slowest median that passes. }
    python: { type: string, default: python3, description: The Python that runs the measurement. }

steps:
  - id: room
    action: environment:check
    with:
      python: { interpreter: { $ref: inputs.python }, version: ">=3.6" }
      system: { min_free_disk_mb: { $ref: inputs.size_mb }, disk_path: { $ref: inputs.folder } }

  - id: measure
    action: std:python
    timeout: 1h
    with:
      interpreter: { $ref: steps.room.output.python.executable }
      script: { $file: ./disk-speed/measure.py }
      input: { $ref: inputs }

  - id: too-slow
    when: { left: { $ref: steps.measure.output.result.median }, op: lt, right: { $ref: inputs.min_mb_per_s } }
    action: std:fail
    with:
      message:
        $format: "{inputs.folder} writes {steps.measure.output.result.median} MB/s, less than {inputs.min_mb_per_s}"

outputs:
  median_mb_per_s: { $ref: steps.measure.output.result.median }
  mb_per_s: { $ref: steps.measure.output.result.speeds }
