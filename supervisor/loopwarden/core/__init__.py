"""Pure rules: values in, decisions out. No clock, file or process."""
