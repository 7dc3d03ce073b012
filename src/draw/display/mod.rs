//! Drawing with egui that the window and the exported files share.

mod blit;
mod caption;
mod cells;
mod colour_bar;
mod faces;
mod flat;
pub mod fonts;
mod grid;
mod group;
mod mask;
pub mod number;
mod picture;
mod plot;
mod ramps;
pub mod redraw;
mod sheet;
mod signs;
pub mod theme;

pub use blit::{Backgrounds, Screen};
pub use caption::Caption;
pub use cells::{Cells, ink_on};
pub use colour_bar::{ColourBar, paint_colour_bar, paint_ramp};
pub use faces::{FacePainter, MapFace, paint_footnote};
pub use flat::{FlatPicture, paint_paper};
pub use grid::{Grid, Viewport};
pub use group::{begin_group, group_begun_by, keep_groups, keeps_groups};
pub use mask::legend;
pub use picture::{Picture, source_tile};
pub use plot::{LINE_ASPECT, class_value, paint_line};
pub use ramps::Palette;
pub use sheet::{Page, Sheet};
pub(crate) use signs::ice_and_fire;
