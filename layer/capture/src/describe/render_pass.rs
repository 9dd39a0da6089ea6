//! Render passes, in both of Vulkan's forms.

use ash::vk;
use serde_json::Value;

use super::{Chain, Extent, Rendering};
use crate::Stored;
use crate::foz::Tag;
use crate::member::{Decoder, Encoder, Invalid, Json, structs};

#[derive(Clone, Debug)]
pub enum RenderPass {
    First(RenderPass1),
    Second(RenderPass2),
}

/// Declares a render pass and its parts. The second form has the members of the first and more.
macro_rules! render_pass {
    (
        $pass:ident = $raw_pass:ty { $($pass_members:tt)* }
        $attachment:ident = $raw_attachment:ty { $($attachment_members:tt)* }
        $subpass:ident = $raw_subpass:ty { $($subpass_members:tt)* }
        $reference:ident = $raw_reference:ty { $($reference_members:tt)* }
        $dependency:ident = $raw_dependency:ty { $($dependency_members:tt)* }
    ) => {
        structs! {
            $pass = $raw_pass {
                $($pass_members)*
                p_next: Chain,
                flags: vk::RenderPassCreateFlags,
                attachments: Vec<$attachment> = p_attachments[attachment_count],
                subpasses: Vec<$subpass> = p_subpasses[subpass_count],
                dependencies: Vec<$dependency> = p_dependencies[dependency_count],
            };

            $attachment = $raw_attachment {
                $($attachment_members)*
                flags: vk::AttachmentDescriptionFlags,
                format: vk::Format,
                samples: vk::SampleCountFlags,
                load_op: vk::AttachmentLoadOp,
                store_op: vk::AttachmentStoreOp,
                stencil_load_op: vk::AttachmentLoadOp,
                stencil_store_op: vk::AttachmentStoreOp,
                initial_layout: vk::ImageLayout,
                final_layout: vk::ImageLayout,
            };

            $subpass = $raw_subpass {
                $($subpass_members)*
                flags: vk::SubpassDescriptionFlags,
                pipeline_bind_point: vk::PipelineBindPoint,
                input_attachments: Vec<$reference> = p_input_attachments[input_attachment_count],
                color_attachments: Vec<$reference> = p_color_attachments[color_attachment_count],
                resolve_attachments: Vec<$reference> =
                    p_resolve_attachments[color_attachment_count],
                depth_stencil_attachment: Option<$reference> = p_depth_stencil_attachment,
                preserve_attachments: Vec<u32> = p_preserve_attachments[preserve_attachment_count],
            };

            $reference = $raw_reference {
                $($reference_members)*
                attachment: u32,
                layout: vk::ImageLayout,
            };

            $dependency = $raw_dependency {
                $($dependency_members)*
                src_subpass: u32,
                dst_subpass: u32,
                src_stage_mask: vk::PipelineStageFlags,
                dst_stage_mask: vk::PipelineStageFlags,
                src_access_mask: vk::AccessFlags,
                dst_access_mask: vk::AccessFlags,
                dependency_flags: vk::DependencyFlags,
            };
        }

        impl $pass {
            fn rendering(&self, subpass: &$subpass, view_mask: Option<u32>) -> Rendering {
                let format = |reference: &$reference| {
                    let attachment = self.attachments.get(reference.attachment as usize);
                    attachment.map_or(vk::Format::UNDEFINED, |attachment| attachment.format)
                };
                let depth_stencil = subpass.depth_stencil_attachment.as_ref().map(format);
                let depth = depth_stencil.filter(|format| *format != vk::Format::S8_UINT);
                let stencil = depth_stencil.filter(|format| STENCIL_FORMATS.contains(format));
                Rendering {
                    view_mask: view_mask.unwrap_or(0),
                    color_attachment_formats: subpass.color_attachments.iter().map(format).collect(),
                    depth_attachment_format: depth.unwrap_or_default(),
                    stencil_attachment_format: stencil.unwrap_or_default(),
                }
            }
        }
    };
}

const STENCIL_FORMATS: [vk::Format; 4] = [
    vk::Format::S8_UINT,
    vk::Format::D16_UNORM_S8_UINT,
    vk::Format::D24_UNORM_S8_UINT,
    vk::Format::D32_SFLOAT_S8_UINT,
];

render_pass! {
    RenderPass1 = vk::RenderPassCreateInfo<'static> {}
    Attachment1 = vk::AttachmentDescription {}
    Subpass1 = vk::SubpassDescription<'static> {}
    Reference1 = vk::AttachmentReference {}
    Dependency1 = vk::SubpassDependency {}
}

render_pass! {
    RenderPass2 = vk::RenderPassCreateInfo2<'static> {
        correlated_view_masks: Vec<u32> = p_correlated_view_masks[correlated_view_mask_count],
    }
    Attachment2 = vk::AttachmentDescription2<'static> { p_next: Chain, }
    Subpass2 = vk::SubpassDescription2<'static> { p_next: Chain, view_mask: u32, }
    Reference2 = vk::AttachmentReference2<'static> {
        p_next: Chain,
        aspect_mask: vk::ImageAspectFlags,
    }
    Dependency2 = vk::SubpassDependency2<'static> { p_next: Chain, view_offset: i32, }
}

structs! {
    Multiview = vk::RenderPassMultiviewCreateInfo<'static> {
        view_masks: Vec<u32> = p_view_masks[subpass_count],
        view_offsets: Vec<i32> = p_view_offsets[dependency_count],
        correlation_masks: Vec<u32> = p_correlation_masks[correlation_mask_count],
    };

    InputAttachmentAspects = vk::RenderPassInputAttachmentAspectCreateInfo<'static> {
        aspect_references: Vec<AspectReference> = p_aspect_references[aspect_reference_count],
    };

    AspectReference = vk::InputAttachmentAspectReference {
        subpass: u32,
        input_attachment_index: u32,
        aspect_mask: vk::ImageAspectFlags,
    };

    DepthStencilResolve = vk::SubpassDescriptionDepthStencilResolve<'static> {
        depth_resolve_mode: vk::ResolveModeFlags,
        stencil_resolve_mode: vk::ResolveModeFlags,
        depth_stencil_resolve_attachment: Option<Reference2> = p_depth_stencil_resolve_attachment,
    };

    ShadingRateAttachment = vk::FragmentShadingRateAttachmentInfoKHR<'static> {
        fragment_shading_rate_attachment: Option<Reference2> = p_fragment_shading_rate_attachment,
        shading_rate_attachment_texel_size: Extent,
    };

    AttachmentStencilLayouts = vk::AttachmentDescriptionStencilLayout<'static> {
        stencil_initial_layout: vk::ImageLayout,
        stencil_final_layout: vk::ImageLayout,
    };

    ReferenceStencilLayout = vk::AttachmentReferenceStencilLayout<'static> {
        stencil_layout: vk::ImageLayout,
    };

    MemoryBarrier = vk::MemoryBarrier2<'static> {
        src_stage_mask: vk::PipelineStageFlags2,
        src_access_mask: vk::AccessFlags2,
        dst_stage_mask: vk::PipelineStageFlags2,
        dst_access_mask: vk::AccessFlags2,
    };
}

impl RenderPass {
    const SECOND_SECTION: &str = "renderPasses2";

    /// A subpass in the terms of dynamic rendering.
    pub fn rendering(&self, subpass: u32) -> Option<Rendering> {
        let index = subpass as usize;
        Some(match self {
            Self::First(pass) => {
                let multiview = pass.p_next.get::<Multiview>();
                let view_mask = multiview.and_then(|views| views.view_masks.get(index).copied());
                pass.rendering(pass.subpasses.get(index)?, view_mask)
            }
            Self::Second(pass) => {
                let subpass = pass.subpasses.get(index)?;
                pass.rendering(subpass, Some(subpass.view_mask))
            }
        })
    }
}

impl Default for RenderPass {
    fn default() -> Self {
        Self::First(RenderPass1::default())
    }
}

impl Json for RenderPass {
    fn fingerprint(&self, bytes: &mut Vec<u8>) {
        matches!(self, Self::First(_)).fingerprint(bytes);
        match self {
            Self::First(pass) => pass.fingerprint(bytes),
            Self::Second(pass) => pass.fingerprint(bytes),
        }
    }

    fn encode(&self, encoder: &mut Encoder) -> Value {
        match self {
            Self::First(pass) => pass.encode(encoder),
            Self::Second(pass) => pass.encode(encoder),
        }
    }

    fn decode(value: &Value, decoder: &Decoder) -> Result<Self, Invalid> {
        match decoder.section {
            Self::SECOND_SECTION => Json::decode(value, decoder).map(Self::Second),
            _ => Json::decode(value, decoder).map(Self::First),
        }
    }
}

impl Stored for RenderPass {
    const TAG: Tag = Tag::RENDER_PASS;

    fn section(&self) -> (Tag, &'static str) {
        match self {
            Self::First(_) => (Self::TAG, "renderPasses"),
            Self::Second(_) => (Self::TAG, Self::SECOND_SECTION),
        }
    }
}
