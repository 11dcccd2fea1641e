# Runs when a user takes a message out of Junk.
require ["copy", "environment", "imapsieve", "special-use", "variables", "vnd.dovecot.pipe"];

if environment :matches "imap.mailbox" "*" {
  set "folder" "${1}";
}

# Deleting spam, or filing it as spam elsewhere, does not make it ham.
if anyof (specialuse_exists "${folder}" "\\Trash", specialuse_exists "${folder}" "\\Junk") {
  stop;
}

# Clients also make such folders of their own, under these names. Add those that yours use.
if string :matches "${folder}" ["INBOX.*", "INBOX/*"] {
  set "folder" "${1}";
}
if string :matches "${folder}" ["*/*", "*.*"] {
  set "folder" "${1}";
}
if string :is "${folder}" [
  "Trash", "Deleted", "Deleted Items", "Deleted Messages", "Bin",
  "Papierkorb", "Gelöschte Elemente", "Gelöschte Objekte", "Corbeille", "Éléments supprimés",
  "Papelera", "Elementos eliminados", "Cestino", "Prullenbak", "Lixeira", "Kosz",
  "Корзина", "Удаленные", "已删除", "已删除邮件", "ゴミ箱",
  "Junk", "Junk E-mail", "Junk Email", "Spam"
] {
  stop;
}

if environment :matches "imap.user" "*" {
  pipe :copy "filterd-report" ["moved", "ham", "${1}"];
}
