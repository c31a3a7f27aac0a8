"""Where mail comes from: mailbox formats, and what each folder is for."""
