"""The runtime's figures, each a ratio to a peer that is measured in the same run."""
