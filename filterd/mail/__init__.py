"""Mail as bytes: reading a message, stamping its header, finding it in a mailbox."""
