schemaVersion: 1
id: deploy-release
title: Deploy a release to a server, and roll back if it is unhealthy
description: >-
  Uploads a tar archive, unpacks it beside the earlier releases, points the link `current` at it and restarts
  your service. If the health URL does not answer well, the link goes back and the service is restarted again.
tags: [releases, deployment, rollback, production]

inputs:
  type: object
  required: [host, archive, folder, restart, health_url]
  properties:
    host: { type: string, description: "An SSH connection, alias or user@host." }
    archive: { type: string, format: path, description: "A tar with one top folder, as package-release makes." }
    folder: { type: string, pattern: "^/", description: The service's folder on the server. }
    restart: { type: array, minItems: 1, items: { type: string }, description: "Such as [systemctl, restart, app]." }
    health_url: { type: string }

steps:
  # Named once, since a resumed run has another id.
  - id: release
    action: std:set
    with: { value: { $format: "releases/{run.id}" } }

  - id: sum
    action: std:checksum
    with: { path: { $ref: inputs.archive } }

  - id: upload
    action: ssh:upload
    with:
      connection: { $ref: inputs.host }
      source: { $ref: inputs.archive }
      destination: { $format: "{inputs.folder}/{steps.release.output.value}.tar" }

  # Prints the release that is current now.
  - id: unpack
    action: ssh:shell
    with:
      connection: { $ref: inputs.host }
      cwd: { $ref: inputs.folder }
      args: [{ $ref: steps.release.output.value }, { $ref: steps.sum.output.digest }]
      script: |
        echo "$2  $1.tar" | sha256sum -c - >&2
        tops=$(tar -tf "$1.tar" | cut -d/ -f1 | sort -u)
        mkdir "$1"
        tar -xf "$1.tar" -C "$1" --no-same-owner --strip-components=1
        if [ "$(echo "$tops" | wc -l)" -ne 1 ] || [ -z "$(ls -A "$1")" ]; then
          echo "The archive must hold one top folder" >&2; exit 1
        fi
        rm "$1.tar"
        printf '%s' "$(readlink current || true)"

  - id: switch
    action: ssh:shell
    with:
      connection: { $ref: inputs.host }
      cwd: { $ref: inputs.folder }
      args: [{ $ref: steps.release.output.value }]
      script: |
        ln -sfn "$1" next
        mv -fT next current

  - id: restart
    action: ssh:exec
    timeout: 5m
    with: { connection: { $ref: inputs.host }, argv: { $ref: inputs.restart } }

  - id: health
    action: http:request
    retry: { attempts: 7, delay: 500ms, backoff: 2 }
    with: { url: { $ref: inputs.health_url }, parse: text, timeout: 10 }

  # After a rollback, a run resumed with --keep finds the old release healthy.
  - id: confirm
    action: ssh:shell
    with:
      connection: { $ref: inputs.host }
      cwd: { $ref: inputs.folder }
      args: [{ $ref: steps.release.output.value }]
      script: |
        [ "$(readlink current)" = "$1" ] && exit 0
        echo "$1 is not current. If it was rolled back, resume with --from switch --keep" >&2; exit 1

finally:
  - id: roll-back
    branch:
      condition:
        all:
          - { left: { $ref: run.status }, op: ne, right: succeeded }
          - { left: { $ref: steps.switch.status }, op: ne, right: skipped }
          - { left: { $ref: steps.unpack.output.stdout }, op: ne, right: "" }
      then:
        - id: switch-back
          action: ssh:shell
          with:
            connection: { $ref: inputs.host }
            cwd: { $ref: inputs.folder }
            args: [{ $ref: steps.unpack.output.stdout }, { $ref: steps.release.output.value }]
            script: |
              [ "$(readlink current)" = "$2" ] || exit 0
              ln -sfn "$1" next
              mv -fT next current
        - id: restart-old
          action: ssh:exec
          timeout: 5m
          with: { connection: { $ref: inputs.host }, argv: { $ref: inputs.restart } }

outputs:
  release: { $ref: steps.release.output.value }
  previous: { $ref: steps.unpack.output.stdout }
