"""The command line. Hydra and OmegaConf go no further than this package."""
