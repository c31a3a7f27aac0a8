require ["vnd.dovecot.filter", "fileinto", "mailbox", "imap4flags"];

# If spamnb can't be run, the test fails and the message goes on unchanged.
if filter "spamnb" ["filter"] {
  if header :matches "X-Spamnb" "Spam*" {
    fileinto :create "Junk";
    stop;
  }
  # Most missed spam is Unsure. To give that a keyword, take the "#: " off these lines.
#:   if header :matches "X-Spamnb" "Unsure*" {
#:     addflag "$Unsure";
#:   }
}
