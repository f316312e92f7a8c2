schemaVersion: 1
id: sweep.trial
title: One trial of a sweep

inputs:
  type: object
  required: [python, script, trial]
  properties:
    python: { type: string }
    script: { type: string, format: path }
    trial: { type: object }

steps:
  - id: train
    action: std:python
    allowFailure: true
    timeout: 6h
    with:
      interpreter: { $ref: inputs.python }
      script: { $ref: inputs.script }
      args: { $ref: inputs.trial.args }

  - id: metrics
    when: { left: { $ref: steps.train.status }, op: eq, right: succeeded }
    action: std:read_json
    allowFailure: true
    with: { path: { $format: "{inputs.trial.folder}/metrics.json" } }

outputs:
  parameters: { $ref: inputs.trial.parameters }
  folder: { $ref: inputs.trial.folder }
  score: { $ref: steps.metrics.output.value.score, default: null }
