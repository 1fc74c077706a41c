/* The HTML report, in one file. */
#pragma once

#include "render/common/render.h"

gmt_renderer gmt_render_html;
gmt_diff_renderer gmt_render_diff_html;
