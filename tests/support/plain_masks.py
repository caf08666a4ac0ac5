"""The plain twin of the masks: each box in turn, against the whole scan."""

import cv2
import numpy as np


def plain_masks(scan, boxes, projection, shape):
    points = scan.points[:, :3] @ scan.to_host[:3, :3].T + scan.to_host[:3, 3]
    masks = []
    for placement, size in boxes:
        to_box = np.linalg.inv(placement)
        inside = points[(np.abs(points @ to_box[:3, :3].T + to_box[:3, 3]) <= size / 2).all(1)]
        projected = inside @ projection[:, :3].T + projection[:, 3]
        projected = projected[projected[:, 2] >= 0.1]
        masks.append(np.zeros(shape, np.uint8))
        if len(projected):
            pixels = (projected[:, :2] / projected[:, 2:]).round().astype(np.int32)
            cv2.fillConvexPoly(masks[-1], cv2.convexHull(pixels), 1)
    return masks
