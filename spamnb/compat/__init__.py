"""Other filters' interfaces: SpamAssassin's spamd protocol and bogofilter's command line."""
