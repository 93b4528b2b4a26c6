//! The thumbnails of the draft's pictures, in the rows above the prompt.

use super::prompt::attachments::DraftAttachments;
use super::prompt::chips::Chip;
use crate::picture::{Size, has_picture_name};
use crate::protocol::{Capability, Status};
use crate::text::style::{Role, Style};
use crate::ui::canvas::frame::{Frame, Target};
use crate::ui::canvas::grid::Rect;
use crate::ui::context::Context;
use crate::ui::input::bindings::{Action, key_for};
use crate::ui::pictures::{Pictures, Thumbnails, Viewable};

const MAX_THUMBNAIL_CELLS: [usize; 2] = [32, 4];

/// Returns the picture that a chip or a mention stands for, once that is known.
pub fn picture_of(
    chip: &Chip,
    draft: &str,
    attachments: &DraftAttachments,
    pictures: &mut Pictures,
) -> Option<Viewable> {
    let Some(path) = &chip.path else {
        let picture = attachments.get(&draft[chip.bytes.clone()]).filter(|attachment| attachment.is_picture())?;
        return Some(Viewable::attached(picture.clone()));
    };
    if !has_picture_name(path) {
        return None;
    }
    pictures.want_file(path);
    pictures.files().get(path)?.clone().ok()
}

/// The draft's pictures, and the warning that the model cannot see them.
#[derive(Default)]
pub struct DraftPictures {
    thumbnails: Thumbnails,
    warning: Option<String>,
}

impl DraftPictures {
    pub fn new(pictures: Vec<Viewable>, status: &Status, columns: usize, cell: Size) -> Self {
        let warning = (status.lacks_vision && !pictures.is_empty()).then(|| {
            let can_choose = status.capabilities.contains(&Capability::ChooseModel);
            let remedy = if can_choose {
                format!(" {} offers one that can.", key_for(Action::PickModel))
            } else {
                String::new()
            };
            format!("⚠ {} cannot see pictures.{remedy}", status.model)
        });
        let mut thumbnails =
            Thumbnails::new(pictures.into_iter().map(Into::into).collect(), columns, MAX_THUMBNAIL_CELLS, cell);
        thumbnails.is_removable = true;
        Self { thumbnails, warning }
    }

    pub fn rows(&self) -> usize {
        self.thumbnails.height() + usize::from(self.warning.is_some())
    }

    pub fn paint(&self, frame: &mut Frame, mut area: Rect, context: &mut Context) {
        if let Some(warning) = &self.warning {
            let row = area.take_bottom(1);
            frame.label(row, warning, Style::fg(Role::Warning));
            frame.hit(row, Target::Button(Action::PickModel));
        }
        for row in 0..area.height {
            self.thumbnails.paint_row(frame, area.row(row), row, context);
        }
    }
}
