// The web worker: start Pyodide, and pass each notebook to grader.lesson.checker.
let pyodide, checker;
const fetchBytes = async (name) => {
  const response = await fetch(name);
  if (!response.ok) throw new Error(`${name} could not be fetched (${response.status}).`);
  return response.arrayBuffer();
};

async function startPython({ id, version, pyodideUrl }) {
  const zips = Promise.all(["libraries", "lesson"].map((name) => fetchBytes(`${name}.zip?${version}`)));
  const indexURL = new URL(pyodideUrl, location).href, { loadPyodide } = await import(`${indexURL}pyodide.mjs`);
  const env = { PYTHONHASHSEED: "0", MPLBACKEND: "module://grader.runtime.emulation.matplotlib_backend", JOBLIB_MULTIPROCESSING: "0" };
  pyodide = await loadPyodide({ indexURL, env, packages: ["numpy", "msgspec"], stdout() {} });
  pyodide.runPython("import gc, sys; gc.disable(); sys.dont_write_bytecode = True; import numpy");
  const [libraries, lesson] = await zips;
  pyodide.unpackArchive(libraries, "zip", { extractDir: "/lesson" });
  pyodide.unpackArchive(lesson, "zip", { extractDir: "/lesson" });
  const PageChecker = pyodide.runPython('sys.path.insert(0, "/lesson"); from grader.lesson.checker import PageChecker; PageChecker');
  checker = PageChecker(`/lesson/exercises/${id}`, (progress) => postMessage({ progress }));
  pyodide.runPython("gc.freeze(); gc.enable()");
  // Python polls this for signals, and reads SIGINT (2) every 100 ms.
  // A SharedArrayBuffer would need cross-origin isolation headers, which most web hosts do not send.
  let lastSignalTime = 0;
  pyodide.setInterruptBuffer({
    get 0() { return performance.now() - lastSignalTime > 100 ? 2 : 0; },
    set 0(_) { if (performance.now() - lastSignalTime > 100) lastSignalTime = performance.now(); },
  });
  return {};
}

async function checkNotebook({ notebookJson, hungLocations }) {
  const imports = checker.get_required_imports(notebookJson), failures = [];
  if (imports) {
    postMessage({ status: "Fetching the libraries that your code uses. The first time is slow." });
    await pyodide.loadPackagesFromImports(imports, { errorCallback: (message) => failures.push(message), messageCallback() {} });
    if (failures.length) throw new Error("A library that your code uses could not be fetched, so nothing was checked. Try again when you are online.");
  }
  return { views: checker.check_notebook(notebookJson, hungLocations) };
}

onmessage = async ({ data }) => {
  try {
    postMessage(await (data.start ? startPython(data.start) : checkNotebook(data)));
  } catch (error) {
    const message = String(error.message ?? error).trim();
    postMessage({ error: data.start ? `Python could not start: ${message.split("\n").at(-1)}` : message, isFatal: error.pyodide_fatal_error });
  }
};
