"""What a person has set up on this machine: settings, backends, trust, and where files go."""
