# Runs when a user puts a message into Junk.
require ["copy", "environment", "imapsieve", "variables", "vnd.dovecot.pipe"];

if environment :matches "imap.user" "*" {
  pipe :copy "filterd-report" ["moved", "spam", "${1}"];
}
