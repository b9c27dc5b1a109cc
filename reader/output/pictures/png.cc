// The part of drawing.h that needs PlutoVG: measuring text, and painting.
#include <plutovg/plutovg.h>

#include <cmath>
#include <memory>
#include <ostream>

#include "reader/output/files/embedded.h"
#include "reader/output/pictures/drawing.h"
#include "reader/output/style/unicode.h"

namespace vramshim::pictures {

VRAMSHIM_EMBEDDED(PictureFont);

namespace {

constexpr int kPixelsPerUnit = 2;

plutovg_font_face_t* BuiltInFace() {
  static plutovg_font_face_t* const face = plutovg_font_face_load_from_data(
      PictureFont().data(), PictureFont().size(), 0, nullptr, nullptr);
  return face;
}

void SetColour(plutovg_canvas_t* canvas, uint32_t rgb) {
  const auto channel = [&](int shift) { return static_cast<float>(rgb >> shift & 255) / 255; };
  plutovg_canvas_set_rgb(canvas, channel(16), channel(8), channel(0));
}

void SetPen(plutovg_canvas_t* canvas, double width, double dash) {
  const float dashes[] = {static_cast<float>(dash), static_cast<float>(dash)};
  plutovg_canvas_set_line_width(canvas, static_cast<float>(width));
  plutovg_canvas_set_dash(canvas, 0, dashes, dash == 0 ? 0 : 2);
}

void Trace(plutovg_canvas_t* canvas, const std::vector<Point>& points) {
  for (size_t i = 0; i < points.size(); ++i) {
    (i == 0 ? plutovg_canvas_move_to : plutovg_canvas_line_to)(
        canvas, static_cast<float>(points[i].x), static_cast<float>(points[i].y));
  }
}

void Paint(plutovg_canvas_t* canvas, const Area& area) {
  SetColour(canvas, area.colour);
  Trace(canvas, area.outline);
  plutovg_canvas_close_path(canvas);
  plutovg_canvas_fill(canvas);
}

void Paint(plutovg_canvas_t* canvas, const Stroke& stroke) {
  SetColour(canvas, stroke.colour);
  SetPen(canvas, stroke.width, stroke.dash);
  Trace(canvas, stroke.points);
  plutovg_canvas_stroke(canvas);
}

void Paint(plutovg_canvas_t* canvas, const Lettering& text) {
  const double shift = TextWidth(text.text, text.size) * static_cast<int>(text.anchor) / 2;
  SetColour(canvas, text.colour);
  plutovg_canvas_set_font(canvas, BuiltInFace(), static_cast<float>(text.size));
  plutovg_canvas_add_text(canvas, text.text.data(), static_cast<int>(text.text.size()),
                          PLUTOVG_TEXT_ENCODING_UTF8, static_cast<float>(text.at.x - shift),
                          static_cast<float>(text.at.y));
  if (text.weight != 0) {
    SetPen(canvas, text.weight, 0);
    plutovg_canvas_stroke_preserve(canvas);
  }
  plutovg_canvas_fill(canvas);
}

}  // namespace

double TextWidth(std::string_view text, double size) {
  const std::string printable = Printable(text);
  return plutovg_font_face_text_extents(BuiltInFace(), static_cast<float>(size), printable.data(),
                                        static_cast<int>(printable.size()),
                                        PLUTOVG_TEXT_ENCODING_UTF8, nullptr);
}

absl::Status WritePng(const Drawing& drawing, std::ostream& out) {
  const double height = std::ceil(drawing.height());
  const std::unique_ptr<plutovg_surface_t, decltype(&plutovg_surface_destroy)> surface(
      plutovg_surface_create(static_cast<int>(Drawing::kWidth) * kPixelsPerUnit,
                             static_cast<int>(height) * kPixelsPerUnit),
      plutovg_surface_destroy);
  if (surface == nullptr) {
    return absl::ResourceExhaustedError(
        "The picture is too large for a PNG. Choose less with --device, or use --format svg.");
  }
  const std::unique_ptr<plutovg_canvas_t, decltype(&plutovg_canvas_destroy)> canvas(
      plutovg_canvas_create(surface.get()), plutovg_canvas_destroy);
  SetColour(canvas.get(), drawing.Resolve(palette::kBackground));
  plutovg_canvas_paint(canvas.get());
  plutovg_canvas_scale(canvas.get(), kPixelsPerUnit, kPixelsPerUnit);
  for (const Shape& shape : drawing.shapes()) {
    std::visit([&](const auto& each) { Paint(canvas.get(), each); }, shape);
  }
  const auto write = [](void* stream, void* data, int size) {
    static_cast<std::ostream*>(stream)->write(static_cast<const char*>(data), size);
  };
  return plutovg_surface_write_to_png_stream(surface.get(), write, &out)
             ? absl::OkStatus()
             : absl::ResourceExhaustedError("There was no memory to compress the PNG.");
}

}  // namespace vramshim::pictures
