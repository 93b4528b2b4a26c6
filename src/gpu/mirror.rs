//! Keeps the frame in main memory, where scrolling moves it. The texture then only holds what was drawn last.

use anyhow::Result;

use super::Renderer;
use super::damage::{Damage, Repair};
use super::geometry::Pixels;
use super::readback::Readback;
use super::renderer::Keeper;
use super::stamps::Stamps;

#[derive(Default)]
pub struct Mirror {
    /// With the size that it is for.
    readback: Option<([u32; 2], Readback)>,
    stamps: Stamps,
}

impl Mirror {
    /// Brings `pixels` up to date, and gives the areas that have changed. Only a new size lets others write them.
    pub fn update(&mut self, renderer: &mut Renderer, pixels: &mut [u32]) -> Result<Vec<Pixels>> {
        let geometry = renderer.geometry();
        self.readback.take_if(|(size, _)| *size != geometry.size);
        let (_, readback) = self.readback.get_or_insert_with(|| {
            renderer.forget_frame();
            (geometry.size, Readback::new(&renderer.gpu.device, geometry.size))
        });
        let (Repair { shifts, damage }, is_whole) = renderer.begin(Keeper::Mirror);
        shifts.iter().for_each(|shift| shift.in_memory(pixels, geometry.size[0] as usize));
        let areas = |damage: &Damage| if is_whole { vec![geometry.whole()] } else { damage.areas(geometry) };
        let changed = shifts.iter().map(|shift| shift.area).chain(areas(&damage)).collect();

        let rest = if is_whole { damage } else { self.stamps.apply(&damage, renderer.sheet(pixels)) };
        if is_whole || !rest.is_empty() {
            let mut encoder = renderer.gpu.device.create_command_encoder(&Default::default());
            let is_complete = renderer.paint(&mut encoder, &rest, is_whole);
            readback.read(&renderer.gpu, encoder, &renderer.kept, &areas(&rest), pixels)?;
            if is_complete {
                self.stamps.take(&rest, renderer.sheet(pixels));
            }
        }
        Ok(changed)
    }
}
