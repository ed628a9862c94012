// Turn the SQL box into the editor that Datasette ships.

const box = document.getElementById("sql-editor");
if (box) {
  CodeMirror.fromTextArea(box, {
    mode: "text/x-sql",
    lineNumbers: true,
    lineWrapping: true,
    screenReaderLabel: "SQL",
    extraKeys: { "Shift-Enter": () => box.form.requestSubmit(), Tab: false, "Shift-Tab": false },
  });
}
