schemaVersion: 1
id: check-and-run
title: Check this machine, then run a script
description: Nothing runs unless the machine is fit. Choose the interpreter with -i python=/path/to/python.
inputs:
  type: object
  properties:
    python:
      type: string
      default: python3
      description: The interpreter to check and use, as a path or a name on PATH.
    folder:
      type: string
      format: path
      default: .
      description: The folder to measure.
steps:
  # Fails with a report that you can send to the machine's owner.
  - id: env
    action: environment:check
    with:
      python:
        interpreter: { $ref: inputs.python }
        version: ">=3.6"
        imports: [json]
        # packages: ["torch>=2.1"]
      system: { min_free_disk_mb: 10 }
      # npu: { vendor: ascend, min_chips: 1, healthy: true }
  - id: measure
    action: std:python
    with:
      interpreter: { $ref: steps.env.output.python.executable }
      script: { $file: ./measure_folder.py }
      input: { folder: { $ref: inputs.folder } }
  - id: tell
    action: std:print
    with:
      message:
        $format: "{steps.env.output.python.executable} found {steps.measure.output.result.files} files in {inputs.folder}"
outputs:
  files: { $ref: steps.measure.output.result.files }
  bytes: { $ref: steps.measure.output.result.bytes }
  python: { $ref: steps.env.output.python.executable }
  report: { $ref: steps.env.output.report_path }
