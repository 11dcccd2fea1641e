# File mail by category, for a user's own script. The header reads "receipts; probability=0.97".
require ["fileinto", "mailbox"];

if header :matches "X-Filterd-Category" "receipts;*" {
  fileinto :create "Receipts";
} elsif header :matches "X-Filterd-Category" "travel;*" {
  fileinto :create "Travel";
}
