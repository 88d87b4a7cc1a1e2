"""What every stage needs while it runs: errors, devices, processes, progress and reading ahead."""
