"""What every part uses: errors, files, settings, progress bars and limits."""
