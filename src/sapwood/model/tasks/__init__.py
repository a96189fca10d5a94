"""A task is what a model predicts. `base.Task` says what one must provide, and each other file is one task."""
