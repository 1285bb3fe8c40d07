{ The web page. It is a constant, so that the example runs without flags; a larger site would use Http.Files. }
unit TodoPage;

{$mode objfpc}{$H+}

interface

const
  Page =
    '<!doctype html>'#10 +
    '<html lang="en">'#10 +
    '<meta charset="utf-8">'#10 +
    '<meta name="viewport" content="width=device-width, initial-scale=1">'#10 +
    '<title>To do</title>'#10 +
    '<link rel="icon" href="data:,">'#10 +
    '<style>'#10 +
    '  :root { color-scheme: light dark; font: 1.1rem/1.5 system-ui, sans-serif }'#10 +
    '  body { max-width: 32rem; margin: 3rem auto; padding: 0 1rem }'#10 +
    '  input, button { font: inherit }'#10 +
    '  form, li { display: flex; gap: .5rem; align-items: center }'#10 +
    '  form input, label { flex: 1; min-width: 0; overflow-wrap: anywhere }'#10 +
    '  ul { padding: 0 }'#10 +
    '  li { padding: .4rem 0; border-bottom: 1px solid #8884 }'#10 +
    '  :checked + span { text-decoration: line-through; opacity: .6 }'#10 +
    '  #error { color: #d33 }'#10 +
    '</style>'#10 +
    '<h1>To do</h1>'#10 +
    '<form>'#10 +
    '  <input id="title" aria-label="New item" required autofocus autocomplete="off">'#10 +
    '  <button>Add</button>'#10 +
    '</form>'#10 +
    '<p id="error" role="alert"></p>'#10 +
    '<ul></ul>'#10 +
    '<template><li><label><input type="checkbox"> <span></span></label><button>Delete</button></li></template>'#10 +
    '<script>'#10 +
    'const find = (selector, within = document) => within.querySelector(selector);'#10 +
    ''#10 +
    'async function call(method, path, value) {'#10 +
    '  const headers = { "Content-Type": "application/json" };'#10 +
    '  const response = await fetch(path, { method, headers, body: JSON.stringify(value) });'#10 +
    '  if (!response.ok) throw new Error(await response.text());'#10 +
    '  return response;'#10 +
    '}'#10 +
    ''#10 +
    'function show(item) {'#10 +
    '  const row = find("template").content.firstChild.cloneNode(true), box = find("input", row);'#10 +
    '  find("span", row).textContent = item.title;'#10 +
    '  box.checked = item.done;'#10 +
    '  box.onchange = () => attempt(async () => {'#10 +
    '    const done = box.checked;'#10 +
    '    await call("PATCH", `todos/${item.id}`, { done }).catch(error => { box.checked = !done; throw error; });'#10 +
    '  });'#10 +
    '  find("button", row).onclick = () =>'#10 +
    '    attempt(() => call("DELETE", `todos/${item.id}`).then(() => row.remove()));'#10 +
    '  find("ul").append(row);'#10 +
    '}'#10 +
    ''#10 +
    'function attempt(action) {'#10 +
    '  action().then(() => "", error => error.message).then(text => find("#error").textContent = text);'#10 +
    '}'#10 +
    ''#10 +
    'find("form").onsubmit = event => {'#10 +
    '  event.preventDefault();'#10 +
    '  attempt(async () => {'#10 +
    '    const response = await call("POST", "todos", { title: find("#title").value });'#10 +
    '    event.target.reset();'#10 +
    '    show(await response.json());'#10 +
    '  });'#10 +
    '};'#10 +
    'attempt(async () => (await (await call("GET", "todos")).json()).forEach(show));'#10 +
    '</script>'#10;

implementation

end.
