require ["vnd.dovecot.filter", "fileinto", "mailbox"];

# If spamnb can't be run, the test fails and the message goes on unchanged.
if filter "spamnb" ["filter"] {
  if header :matches "X-Spamnb" "Spam*" {
    fileinto :create "Junk";
    stop;
  }
}
