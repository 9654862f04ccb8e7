// The client of worker.js. An unresponsive worker is replaced, and the new one skips the location that hung.
class PythonWorker {
  static MAX_RESTART_COUNT = 3;

  constructor(settings, setStatus) {
    Object.assign(this, { settings, setStatus });
    this.start();
  }

  start() {
    this.worker?.terminate();
    this.worker = new Worker(`worker.js?${this.settings.version}`, { type: "module" });
    this.ready = this.sendRequest({ start: this.settings });
    this.hasFailed = false;
    const { worker } = this;
    // The error itself is reported by the code that awaits `ready`.
    this.ready.catch(() => { this.hasFailed = worker === this.worker; });
  }

  // Resolve to the worker's response, or to { hungLocation } if the worker stops reporting progress or crashes.
  sendRequest(message) {
    return new Promise((resolve, reject) => {
      let timer, lastLocation = "";
      const fail = (reason) => { clearTimeout(timer); reject(new Error(reason)); };
      this.cancelRequest = () => fail("Stopped.");
      this.worker.onerror = () => fail("Python could not start. Open this page from a web server, and reload it.");
      this.worker.onmessage = ({ data }) => {
        clearTimeout(timer);
        if ("progress" in data) {
          lastLocation = data.progress || lastLocation;
          timer = setTimeout(() => resolve({ hungLocation: lastLocation }), 2000 * this.settings.cellSeconds + 1000);
        } else if ("status" in data) this.setStatus(data.status);
        else if (data.isFatal && lastLocation) resolve({ hungLocation: lastLocation });
        else if ("error" in data) reject(new Error(data.error));
        else resolve(data);
      };
      this.worker.postMessage(message);
    });
  }

  // Resolve to the object that `render_result_views` in lesson/views.py returns for `notebookJson`.
  async checkNotebook(notebookJson) {
    const hungLocations = [];
    if (this.hasFailed) this.start();
    while (hungLocations.length <= PythonWorker.MAX_RESTART_COUNT) {
      await this.ready;
      const response = await this.sendRequest({ notebookJson, hungLocations: hungLocations.join(" ") });
      if (!response.hungLocation) return JSON.parse(response.views);
      hungLocations.push(response.hungLocation);
      this.setStatus("Some code would not stop, so Python is starting again.");
      this.start();
    }
    throw new Error("Some code keeps hanging. Look for a loop that never ends, or a huge calculation.");
  }

  stop() {
    this.cancelRequest();
    this.start();
  }
}
