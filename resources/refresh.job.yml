resources:
  jobs:
    refresh:
      name: crashlake refresh
      max_concurrent_runs: 1
      schedule:
        quartz_cron_expression: 0 30 2 * * ?
        timezone_id: America/New_York
      job_clusters:
        - job_cluster_key: main
          new_cluster:
            spark_version: 17.3.x-cpu-ml-scala2.13
            data_security_mode: SINGLE_USER
            node_type_id: ${var.node_type}
            # The distributed boosters hang if a cluster resizes under them.
            num_workers: 2
      # A warehouse has one writer at a time, so the tasks form a chain. Each runs even if the one
      # before it failed; it then finds its inputs as they were. Delete those that your study lacks.
      tasks:
        - task_key: ingest
          <<: &task
            job_cluster_key: main
            libraries:
              - whl: ../dist/*.whl
            email_notifications:
              on_failure: ["${var.alert_email}"]
          python_wheel_task:
            <<: &command {package_name: crashlake, entry_point: crashlake}
            parameters: [run, "${var.study}", ingest, --data, "${var.data}", --warehouse, "${var.catalog}.${var.schema}"]
        - task_key: locate
          depends_on: [{task_key: ingest}]
          run_if: ALL_DONE
          <<: *task
          python_wheel_task:
            <<: *command
            parameters: [run, "${var.study}", locate, --data, "${var.data}", --warehouse, "${var.catalog}.${var.schema}"]
        - task_key: screen_network
          depends_on: [{task_key: locate}]
          run_if: ALL_DONE
          <<: *task
          python_wheel_task:
            <<: *command
            parameters: [run, "${var.study}", screen_network, --data, "${var.data}", --warehouse, "${var.catalog}.${var.schema}"]
        - task_key: cluster_boost
          depends_on: [{task_key: screen_network}]
          run_if: ALL_DONE
          <<: *task
          python_wheel_task:
            <<: *command
            parameters: [run, "${var.study}", cluster_boost, --data, "${var.data}", --warehouse, "${var.catalog}.${var.schema}"]
        - task_key: injury_severity
          depends_on: [{task_key: cluster_boost}]
          run_if: ALL_DONE
          <<: *task
          python_wheel_task:
            <<: *command
            parameters: [run, "${var.study}", injury_severity, --data, "${var.data}", --warehouse, "${var.catalog}.${var.schema}"]
        - task_key: what_if
          depends_on: [{task_key: injury_severity}]
          run_if: ALL_DONE
          <<: *task
          python_wheel_task:
            <<: *command
            parameters: [run, "${var.study}", what_if, --data, "${var.data}", --warehouse, "${var.catalog}.${var.schema}"]
        - task_key: kernel_severity
          depends_on: [{task_key: what_if}]
          run_if: ALL_DONE
          <<: *task
          python_wheel_task:
            <<: *command
            parameters: [run, "${var.study}", kernel_severity, --data, "${var.data}", --warehouse, "${var.catalog}.${var.schema}"]
        - task_key: carrier_matrix
          depends_on: [{task_key: kernel_severity}]
          run_if: ALL_DONE
          <<: *task
          python_wheel_task:
            <<: *command
            parameters: [run, "${var.study}", carrier_matrix, --data, "${var.data}", --warehouse, "${var.catalog}.${var.schema}"]
        - task_key: carrier_irt
          depends_on: [{task_key: carrier_matrix}]
          run_if: ALL_DONE
          <<: *task
          python_wheel_task:
            <<: *command
            parameters: [run, "${var.study}", carrier_irt, --data, "${var.data}", --warehouse, "${var.catalog}.${var.schema}"]
        - task_key: report
          depends_on: [{task_key: carrier_irt}]
          run_if: ALL_DONE
          <<: *task
          python_wheel_task:
            <<: *command
            parameters: [run, "${var.study}", report, --data, "${var.data}", --warehouse, "${var.catalog}.${var.schema}",
              --set, "report.path=${var.data}/report.html"]
