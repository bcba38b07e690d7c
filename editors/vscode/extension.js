// Starts `rewrite lsp` for pattern files and descriptors. VS Code starts a server only from an extension.
//
// To install this one, with `rewrite` on PATH, run these in this folder. They have not been tried yet.
//
//   cp ../rewrite.tmLanguage.json . && npm install
//   npx @vscode/vsce package --allow-missing-repository --skip-license -o rewrite.vsix
//   code --install-extension rewrite.vsix
const { LanguageClient } = require("vscode-languageclient/node");

const client = new LanguageClient("rewrite", { command: "rewrite", args: ["lsp"] }, { documentSelector: ["rewrite"] });

exports.activate = () => client.start();
exports.deactivate = () => client.stop();
