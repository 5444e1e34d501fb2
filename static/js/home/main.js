import { reportProblems } from "../shared/problem.js";
import { mountExamples } from "./examples.js";
import { mountProfile } from "./profile.js";
import { mountUpload } from "./upload.js";
import { mountUploads } from "./uploads.js";

reportProblems();
mountUpload();
mountProfile();
mountExamples();
mountUploads();
