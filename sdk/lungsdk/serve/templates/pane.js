const MOST_ZOOM = 40;

// One picture that can be zoomed, moved and turned. It is resized and not scaled, so that every pixel is drawn sharp.
class Pane {
  zoom = 1; x = 0; y = 0; turns = 0;
  pointers = new Map();

  constructor(frame, changeWindow) {
    Object.assign(this, { frame, changeWindow, film: one(".film", frame), image: one("img", frame), marks: one("svg", frame) });
    new ResizeObserver(() => this.draw()).observe(frame);
    this.image.addEventListener("load", () => this.draw());
    frame.addEventListener("contextmenu", event => event.preventDefault());
    frame.addEventListener("dblclick", event => this.zoomBy(this.zoom > 1 ? 1 / this.zoom : 3, event));
    frame.addEventListener("pointerdown", event => {
      frame.setPointerCapture(event.pointerId);
      this.pointers.set(event.pointerId, event);
    });
    frame.addEventListener("pointermove", event => this.drag(event));
    frame.addEventListener("lostpointercapture", event => this.pointers.delete(event.pointerId));
  }

  get size() {
    const { width, height } = this.marks?.viewBox.baseVal ?? {};
    return [width ?? (this.image.naturalWidth || 1), height ?? (this.image.naturalHeight || 1)];
  }

  // Screen pixels to a pixel of the film, when all of it fits.
  get fit() {
    const [width, height] = this.turns % 2 ? this.size.reverse() : this.size;
    return Math.min(this.frame.clientWidth / width, this.frame.clientHeight / height);
  }

  drag(event) {
    const last = this.pointers.get(event.pointerId);
    if (!last) return;
    this.pointers.set(event.pointerId, event);
    const other = [...this.pointers.values()].find(each => each !== event);
    const across = event.clientX - last.clientX, down = event.clientY - last.clientY;
    const fromOther = finger => Math.hypot(finger.clientX - other.clientX, finger.clientY - other.clientY) || 1;
    if (other) this.zoomBy(fromOther(event) / fromOther(last), other);
    else if (event.shiftKey || event.buttons & 2) this.changeWindow(-down / 300, across / 300);
    else this.move(across, down);
  }

  move(across, down) {
    this.x += across;
    this.y += down;
    this.draw();
  }

  // The point under `pointer` stays where it is.
  zoomBy(factor, pointer) {
    const box = this.frame.getBoundingClientRect(), least = Math.min(1, 1 / this.fit);
    const x = pointer ? pointer.clientX - box.x - box.width / 2 : 0, y = pointer ? pointer.clientY - box.y - box.height / 2 : 0;
    const change = Math.min(MOST_ZOOM, Math.max(least, this.zoom * factor)) / this.zoom;
    this.zoom *= change;
    this.move((x - this.x) * (1 - change), (y - this.y) * (1 - change));
  }

  reset() {
    Object.assign(this, { zoom: 1, x: 0, y: 0, turns: 0 }).draw();
  }

  draw() {
    const scale = this.fit * this.zoom, [width, height] = this.size.map(side => side * scale);
    const [across, down] = this.turns % 2 ? [height, width] : [width, height];
    const within = (offset, spare) => Math.sign(offset) * Math.min(Math.abs(offset), Math.max(0, spare / 2));
    this.x = within(this.x, across - this.frame.clientWidth);
    this.y = within(this.y, down - this.frame.clientHeight);
    Object.assign(this.film.style, {
      width: `${width}px`,
      height: `${height}px`,
      translate: `calc(${this.x}px - 50%) calc(${this.y}px - 50%)`,
      rotate: `${90 * this.turns}deg`,
    });
    this.frame.style.touchAction = this.zoom > 1 ? "none" : "pan-y";  // or a phone's page could not be scrolled past it
    this.marks?.style.setProperty("--unit", 1 / scale);
  }
}
