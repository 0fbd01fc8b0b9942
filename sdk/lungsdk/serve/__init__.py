"""The served worklist and the HTTP interface. They need the extra `serve`."""
