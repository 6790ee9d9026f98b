# Deploys the wheel and a nightly job. See docs/operations.md.
bundle:
  name: crashlake

include:
  - resources/*.yml

artifacts:
  crashlake:
    type: whl
    build: python -m build --wheel
    path: .

variables:
  study:
    description: The study file, such as /Volumes/main/safety/files/study.yml.
  data:
    description: The folder that its source paths are relative to.
  catalog:
    description: The catalog of the warehouse.
    default: main
  schema:
    description: The schema of the warehouse.
  node_type:
    description: The machine type of the driver and the workers.
  alert_email:
    description: Who is told when a task fails.

targets:
  # Development mode puts the user's name on the job, and pauses its schedule.
  dev:
    mode: development
    default: true
    variables:
      schema: crashlake_dev
  prod:
    mode: production
    workspace:
      root_path: /Workspace/Users/${workspace.current_user.userName}/.bundle/${bundle.name}/${bundle.target}
    variables:
      schema: crashlake
