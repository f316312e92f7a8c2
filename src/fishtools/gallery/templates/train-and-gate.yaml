schemaVersion: 1
id: train-and-gate
title: Train a model, and publish it only if it scores well
description: >-
  Checks the Python environment, runs your training script, and copies the model to a shared folder if its
  score reaches a threshold. The script is given `--out FOLDER`, and saves its model there with a
  metrics.json that has a number called `score`.
tags: [ML jobs, training, quality gate, evaluate, promote]

inputs:
  type: object
  required: [script, min_score, publish_to]
  properties:
    script: { type: string, format: path, description: Your training script. }
    min_score: { type: number, description: The lowest score that is published. }
    publish_to: { type: string, format: path, description: Each model gets a folder of its own in here. }
    python: { type: string, default: python3, description: The Python to train with. }
    packages: { type: array, items: { type: string }, default: [], description: 'Such as "torch>=2.1".' }

steps:
  - id: env
    action: environment:check
    with:
      python: { interpreter: { $ref: inputs.python }, packages: { $ref: inputs.packages } }

  - id: note
    action: std:write_json
    with:
      path: { $format: "{run.dir}/model/provenance.json" }
      value: { run: { $ref: run.id }, inputs: { $ref: inputs }, python: { $ref: steps.env.output.python.version } }

  - id: train
    action: std:python
    timeout: 24h
    with:
      interpreter: { $ref: steps.env.output.python.executable }
      script: { $ref: inputs.script }
      args: [--out, { $format: "{run.dir}/model" }]

  - id: metrics
    action: std:read_json
    with: { path: { $format: "{run.dir}/model/metrics.json" } }

  - id: gate
    branch:
      condition: { left: { $ref: steps.metrics.output.value.score }, op: gte, right: { $ref: inputs.min_score } }
      then:
        - id: publish
          action: std:copy
          with:
            source: { $format: "{run.dir}/model" }
            destination: { $format: "{inputs.publish_to}/{run.id}" }
      else:
        - id: hold-back
          action: std:fail
          with:
            message:
              $format: "The score {steps.metrics.output.value.score} is below {inputs.min_score}. The model stays in {run.dir}/model"

outputs:
  metrics: { $ref: steps.metrics.output.value }
  model: { $ref: steps.gate.output.publish.path }
