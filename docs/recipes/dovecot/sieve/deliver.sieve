require ["vnd.dovecot.filter", "fileinto", "mailbox", "regex"];

# If spamnb can't be run, the test fails and the message goes on unchanged.
if filter "spamnb" ["filter"] {
  if header :matches "X-Spamnb" "Spam*" {
    fileinto :create "Junk";
    stop;
  }
  # Most missed spam is Unsure, but more likely spam than not. To keep such mail in a folder of its
  # own, take the "#: " off these lines.
#:   if header :regex "X-Spamnb" "^Unsure; probability=0[.][5-9][0-9]*$" {
#:     fileinto :create "Unsure";
#:   }
}
