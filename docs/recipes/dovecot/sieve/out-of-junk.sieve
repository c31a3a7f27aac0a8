require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment", "variables", "special-use"];

if environment :matches "imap.mailbox" "*" {
  set "to" "${1}";
}
# Deleting spam doesn't make it good mail. spamnb also knows such folders by their usual names.
if anyof (string "${to}" "Junk", specialuse_exists "${to}" "\\Junk",
          specialuse_exists "${to}" "\\Trash") {
  stop;
}
if environment :is "imap.cause" "COPY" {
  pipe :copy "spamnb" ["moved", "--from=Junk", "--to=${to}"];
} elsif exists "X-Spamnb" {
  # Some mail programs move a message by uploading it again, which hides where it came from.
  pipe :copy "spamnb" ["moved", "--to=${to}"];
}
