# Spam goes to Junk. filterd removes this header from arriving mail, so a sender cannot set it.
require ["fileinto", "mailbox"];

if header :is "X-Spam-Flag" "YES" {
  fileinto :create "Junk";
  stop;
}
