app_name: orchestrator
header: Is B really faster than A? Interleaved benchmarks, with a verdict whose error rate is known.
footer: Hydra's own flags work too; see --hydra-help.
template: |
  ${hydra.help.header}

  == Usage ==
  orchestrator +sweep=gemv [KEY=VALUE ...]   run a sweep; dry_run=true only shows the plan
  orchestrator -cd DIR +sweep=mine           run DIR/sweep/mine.yaml
  orchestrator report RUN_DIR                print a stored run's table
  orchestrator ui                            open MLflow's UI on the store in use

  == Config groups ==
  $APP_CONFIG_GROUPS
  == Config ==
  $CONFIG
  ${hydra.help.footer}
