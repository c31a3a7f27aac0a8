require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment"];

# Deleting spam doesn't make it good mail.
if environment :matches "imap.mailbox" ["*Trash", "Deleted*", "Junk*"] {
  stop;
}
pipe :copy "spamnb" ["train", "--quiet", "--ham", "-"];
