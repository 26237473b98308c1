"""Migration jobs in DataPull's format: Arrow readers, optional SQL, an Arrow writer."""
