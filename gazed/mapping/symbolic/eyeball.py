"""A starting formula from geometry: a pupil on a turning sphere, seen by a camera.

The pupil sits at the unit vector r towards the target, and the camera is any 3 × 4 projection of
(r, 1). That is eleven numbers for both axes, where a quartic of similar accuracy needs thirty, so
it averages away more of the eye's own error and holds beyond the calibrated area.
"""

import numpy as np

from gazed.geometry.angles import Floats
from gazed.geometry.screen import Screen
from gazed.mapping.symbolic.regression import robust_weights
from gazed.mapping.symbolic.tree import Steps, Tree, node, product, weighted_sum

# The unknowns are the camera's rows, on (rx, ry, rz - 1, 1), in units in which the image moves like
# (rx, ry) near the middle. The tilt of the camera appears in the rz column, its nearness in row 3.
_PRIOR_MEAN = np.array([1, 0, 0, 0, 0, 1, 0, 0, 0, 0, -0.2])
_PRIOR_SD = np.array([9, 9, 0.6, 9, 9, 9, 0.6, 9, 0.25, 0.25, 0.25])
_SPHERE = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 1], [0, 0, 1, 0]])
_UNITS_PER_SCREEN = 4.0


def eyeball_steps(eye: Floats, target: Floats, weight: Floats, screen: Screen) -> Steps:
    """Steps that end in a and b, the gaze in quarter screens; none if no such camera fits."""
    tangents = np.divide(screen.size_mm, screen.distance_mm)
    ray = np.column_stack([(target - screen.centre) * tangents, np.ones(len(eye))])
    ray /= np.linalg.norm(ray, axis=1, keepdims=True)
    ray[:, 2] -= 1
    image = np.column_stack([eye, np.ones(len(eye))])
    upright = np.linalg.lstsq(image, ray[:, :2], rcond=None)[0]
    upright = np.vstack([upright.T, [0, 0, 1]])
    if np.linalg.cond(upright) > 1e3:
        return ()
    camera = _camera(ray, image @ upright[:2].T, weight)
    return _inverse(np.linalg.solve(upright, camera), _UNITS_PER_SCREEN / tangents)


def _camera(ray: Floats, image: Floats, weight: Floats) -> Floats:
    """The most probable projection, by Gauss-Newton steps with robust weights."""
    point = np.column_stack([ray, np.ones(len(ray))])
    unknown = _PRIOR_MEAN
    jacobian = np.zeros((len(ray), 2, len(unknown)))
    for _ in range(6):
        depth = np.maximum(1 + ray @ unknown[8:], 0.1)[:, None]
        seen = point @ unknown[:8].reshape(2, 4).T / depth
        jacobian[:, 0, :4] = jacobian[:, 1, 4:8] = point / depth
        jacobian[:, :, 8:] = -seen[:, :, None] * (ray / depth)[:, None]
        trust, noise = robust_weights(np.linalg.norm(image - seen, axis=1), weight, 5)
        rows = jacobian.reshape(-1, len(unknown))
        weighted, prior = rows.T * np.repeat(trust, 2), (noise / _PRIOR_SD) ** 2 / 2
        pull = weighted @ (image - seen).ravel() + prior * (_PRIOR_MEAN - unknown)
        unknown = unknown + np.linalg.lstsq(weighted @ rows + np.diag(prior), pull, rcond=None)[0]
    return np.append(unknown, 1).reshape(3, 4)


def _inverse(camera: Floats, gain: Floats) -> Steps:
    """Where the line of sight through (u, v) meets the sphere: a quadratic equation, hence s."""
    pinhole = np.linalg.svd(camera)[2][-1]
    on_line = np.linalg.pinv(camera)
    outside = pinhole @ _SPHERE @ pinhole
    cross = pinhole @ _SPHERE @ on_line
    conic = np.outer(cross, cross) - outside * on_line.T @ _SPHERE @ on_line
    if outside < 1e-3 or conic[2, 2] < 1e-9:
        return ()
    # Rows rx, ry, rz and the homogeneous scale; columns u, v, 1 and s, which is 1 at the origin.
    base = outside * on_line - np.outer(pinhole, cross)
    roots = [np.column_stack([base, k * np.sqrt(conic[2, 2]) * pinhole]) for k in (1, -1)]
    rx, ry, rz, scale = max(roots, key=lambda r: np.arctan(r[2, 2:].sum() / r[3, 2:].sum()))
    rz = rz + scale
    if rz[2:].sum() / scale[2:].sum() < 0.3:
        return ()

    def linear(row: Floats) -> Tree:
        u, v, one, s = (row / rz[2:].sum()).tolist()
        return weighted_sum(((one, 1.0), (u, "u"), (v, "v"), (s, "s")))

    (uu, uv, u), (_, vv, v), _ = (conic / conic[2, 2]).tolist()
    squares = (uu, product("u", "u")), (2 * uv, product("u", "v")), (vv, product("v", "v"))
    height = weighted_sum(((1.0, 1.0), (2 * u, "u"), (2 * v, "v"), *squares))
    # The clips act only past the eyeball's outline and at right angles to the screen.
    return (
        ("s", node("sqrt", node("clip", height, 0.001, 100.0))),
        ("w", node("clip", linear(rz), 0.2, 100.0)),
        ("a", node("/", linear(gain[0] * rx), "w")),
        ("b", node("/", linear(gain[1] * ry), "w")),
    )
