app_name: orchestrator
header: Is B really faster than A? Interleaved benchmarks, with a verdict whose error rate is known.
footer: Hydra's own flags work too; see --hydra-help.
template: |
  ${hydra.help.header}

  == Usage ==
  orchestrator init KIND [DIR]               write a sweep that works, to start from
  orchestrator +sweep=gemv [KEY=VALUE ...]   run a sweep; dry_run=true only shows the plan
  orchestrator -cd DIR +sweep=mine           run DIR/sweep/mine.yaml
  orchestrator -m +sweep=gemv KEY=1,2        a multirun: one job for each value
  orchestrator ab 'CMD A' 'CMD B' ...        compare commands without writing a config
  orchestrator bisect GOOD BAD 'CMD'         find the commit that made it slower
  orchestrator tune MODEL                    the fastest llama-server command for a model
  orchestrator resume RUN_DIR                finish an interrupted sweep
  orchestrator report PATH...                tables from run directories or other programs' results
  orchestrator compare [BEFORE AFTER]        two runs, with what changed; alone, it lists the runs
  orchestrator history PATH...               results over commits or time, with change points
  orchestrator abba A1 B1 B2 A2 [OUT]        a bracket from four saved arms
  orchestrator export RUN_DIR [OUT]          a run as the four arm files that abba reads
  orchestrator sync PATH...                  log to MLflow; safe to repeat
  orchestrator ui                            open MLflow's UI on the store in use
  orchestrator cache [remove ID...]          the checkouts and builds of revisions
  orchestrator schema                        the JSON Schema of sweep files, for editors
  orchestrator doctor                        devices, store, and what makes this machine noisy

  Each command has its own --help.

  == Config groups ==
  $APP_CONFIG_GROUPS
  == Config ==
  $CONFIG
  ${hydra.help.footer}
