require ["vnd.dovecot.pipe", "copy", "imapsieve"];

pipe :copy "spamnb" ["train", "--quiet", "--spam", "-"];
