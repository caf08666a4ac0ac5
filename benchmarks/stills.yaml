# One frame and next to no words, so that a step is short on a CPU.
frames: 1
qa_template: "{input_boxes_string}{question}"
caption_template: "{input_boxes_string}Who does what?"
answer_tokens: 8
caption_tokens: 96
