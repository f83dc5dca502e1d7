/** Have the browser save `url` as a file. It shows the progress itself, and streams to disk. */
export function saveAs(url, filename) {
  Object.assign(document.createElement("a"), { href: url, download: filename }).click();
}
