"""Selecting the initial box with the mouse. It uses Tk: headless OpenCV has no windows."""

from typing import Any

import cv2

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import Box, Image

MAX_SCREEN_FRACTION = 0.85


def pick_box(image: Image) -> Box:
    """Show `image`, and return the box that the user drags and confirms, in its pixels."""
    try:
        import tkinter
    except ImportError:
        raise InputError(
            "give the target with --box x,y,w,h (drawing it needs Python's tkinter)"
        ) from None
    try:
        window = tkinter.Tk()
    except tkinter.TclError:
        raise InputError(
            "give the target with --box x,y,w,h (there is no display to draw it on)"
        ) from None
    window.title("Drag a box around the target, then start_drag Enter")
    height, width = image.shape[:2]
    screen_scales = window.winfo_screenwidth() / width, window.winfo_screenheight() / height
    scale = min(1, MAX_SCREEN_FRACTION * min(screen_scales))
    preview = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    photo_image = tkinter.PhotoImage(data=cv2.imencode(".png", preview)[1].tobytes())
    canvas = tkinter.Canvas(
        window, width=preview.shape[1], height=preview.shape[0], highlightthickness=0
    )
    canvas.create_image(0, 0, image=photo_image, anchor="nw")
    canvas.pack()
    outline = canvas.create_rectangle(0, 0, 0, 0, outline="#00ff00", width=2)
    anchor, selected_boxes = (0, 0), []

    def start_drag(event: Any) -> None:
        nonlocal anchor
        anchor = event.x, event.y

    def confirm_selection(_: Any) -> None:
        left, top, right, bottom = (value / scale for value in canvas.coords(outline))
        if left < right and top < bottom:
            selected_boxes.append(Box(left, top, right - left, bottom - top))
            window.destroy()

    canvas.bind("<Button-1>", start_drag)
    canvas.bind("<B1-Motion>", lambda event: canvas.coords(outline, *anchor, event.x, event.y))
    window.bind("<Return>", confirm_selection)
    window.bind("<Escape>", lambda _: window.destroy())
    window.focus_force()
    window.mainloop()
    if not selected_boxes:
        raise InputError("no box was drawn")
    return selected_boxes[0]
